# Invents cohort.csv and writes what R makes of it to expected.csv. Run `Rscript write.R` in this folder.
# It was last run with riskRegression 2026.3.11 and survival 3.8.12, and needs pec too.
suppressMessages({library(riskRegression); library(survival); library(prodlim)})
set.seed(1)
n <- 400
x <- rnorm(n)
onset <- rexp(n, 0.1 * exp(0.8 * x)); death <- rexp(n, 0.08 * exp(0.4 * x)); leaving <- rexp(n, 0.1)
d <- data.frame(
  time = round(pmin(onset, death, leaving), 7),
  status = ifelse(leaving < pmin(onset, death), 0, ifelse(onset < death, 1, 2)),
  risk = round(plogis(x - 0.9), 2)
)
# `year` ties events with each other, with censoring, with entry and with the horizon.
d$year <- ceiling(d$time)
d$entry <- floor(d$year * runif(n) * rbinom(n, 1, 0.6))
write.csv(d, "cohort.csv", row.names = FALSE)

row <- function(name, value, error = NA) data.frame(name = name, value = value, error = error)
aalen_johansen <- function(name, data, late) {
  data$from <- if (late) data$entry else 0
  fit <- summary(survfit(Surv(from, year, factor(status)) ~ 1, data, id = seq_len(nrow(data))), times = 5)
  row(name, fit$pstate[2], fit$std.err[2])
}
score <- Score(list(d$risk), Hist(time, status) ~ 1, d, times = 5, cause = 1, null.model = FALSE)
wolbers <- function(at) {
  pec::cindex(list(matrix(d$risk)), Hist(time, status) ~ 1, data = d, eval.times = at, cause = 1)$AppCindex[[1]]
}
late <- concordance(Surv(entry, year, status == 1) ~ risk, d, reverse = TRUE, ymax = 5)
# riskRegression's weights, which come in the order of time, in a weighted logistic regression.
d <- d[order(d$time), ]
staying <- ipcw(Hist(time, status != 0) ~ 1, d, method = "marginal", times = 5, subject.times = d$time, keep = "call")
d$weight <- ifelse(d$time > 5, 1 / c(staying$IPCW.times), (d$status != 0) / staying$IPCW.subject.times)
d$case <- d$status == 1 & d$time <= 5
slope <- glm(case ~ qlogis(risk), quasibinomial, d, weights = weight)
intercept <- glm(case ~ offset(qlogis(risk)), quasibinomial, d, weights = weight)
observed <- predict(prodlim(Hist(time, status) ~ 1, d), times = 5, cause = 1)

write.csv(rbind(
  row("auroc", score$AUC$score$AUC, score$AUC$score$se),
  row("brier", score$Brier$score$Brier, score$Brier$score$se),
  row("c_index", wolbers(5)),
  row("calibration_slope", coef(slope)[[2]]),
  row("calibration_intercept", coef(intercept)[[1]]),
  row("observed_expected", unlist(observed) / mean(d$risk)),
  aalen_johansen("risk", d, FALSE),
  aalen_johansen("risk_flagged", d[d$risk >= 0.305, ], FALSE),
  aalen_johansen("late_risk", d, TRUE),
  aalen_johansen("late_risk_flagged", d[d$risk >= 0.305, ], TRUE),
  row("late_c_index", late$concordance, sqrt(late$var))
), "expected.csv", row.names = FALSE)
