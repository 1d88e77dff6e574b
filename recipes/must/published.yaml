# MuST with the papers' own label, which counts deaths, beside its result on survivors.
extends: must
data: {label: published}
evaluate: {subsets: [survivors]}
