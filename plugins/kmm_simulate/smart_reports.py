"""Dutch chest X-ray reports. Every word that states a finding is also used to deny it."""

import numpy as np

from kmm_simulate.phrases import Phrases, join

_FAILURE = "{decompensatio cordis|hartfalen|overvulling|longoedeem|stuwing}"
_CALCIUM = "{kalk|verkalkingen|calcificaties|atherosclerose|sclerose}"
_AORTA = "{in de aortaboog|in de aortaknop|van de aorta|in de aortawand}"

TECHNIQUE = Phrases(
    "{X-thorax|thoraxfoto|thorax} {in twee richtingen|PA en lateraal|staand}",
    "{vergeleken met|ter vergelijking} {eerder onderzoek|de vorige opname}",
    "geen {eerder onderzoek|oude opnamen} {beschikbaar|ter vergelijking}",
    "{goede|matige} inspiratie",
)
LARGE_HEART = Phrases(
    "{fors|duidelijk|} {vergroot|verbreed} {hart|cor}",
    "{hart|cor|hartfiguur} {is|} {fors|duidelijk|} {vergroot|verbreed|te groot}",
    "{forse|evidente|} cardiomegalie",
)
NORMAL_HEART = Phrases(
    "{hart|cor|hartfiguur} {is|} niet {vergroot|verbreed|te groot}",
    "geen {evidente|forse|} cardiomegalie",
    "{normale hartgrootte|slank cor|slank hart|normale hartfiguur}",
    "geen {duidelijk|fors|} {vergroot|verbreed} {hart|cor}",
)
CONGESTED = Phrases(
    "{versterkte|toegenomen|gestuwde} {vaattekening|longvaten} {beiderzijds|}",
    "{redistributie|kerleylijnen|pleuravocht} {beiderzijds|zichtbaar|aanwezig}",
    f"{{tekenen van|aanwijzingen voor}} {_FAILURE}",
)
UNCONGESTED = Phrases(
    "geen {versterkte|toegenomen|gestuwde} {vaattekening|longvaten}",
    "geen {redistributie|kerleylijnen|pleuravocht} {beiderzijds|zichtbaar|aanwezig|}",
    f"{{geen|zonder}} {{tekenen van|aanwijzingen voor|}} {_FAILURE}",
    "{normale|scherpe} {vaattekening|longvaten}",
)
CALCIFIED = Phrases(
    f"{{uitgebreide|forse|}} {_CALCIUM} {_AORTA}",
    "{verkalkte|sclerotische} {aorta|aortaboog|aortaknop}",
    f"{{elongatie|ontrolde aorta}} met {_CALCIUM}",
)
UNCALCIFIED = Phrases(
    f"geen {{uitgebreide|forse||}} {_CALCIUM} {_AORTA}",
    "{slanke|normale|niet verkalkte|niet sclerotische} {aorta|aortaboog|aortaknop}",
    f"{{slanke|ontrolde}} aorta zonder {_CALCIUM}",
    "{slank|normaal} mediastinum",
)
LUNGS = Phrases(
    "{heldere|normale} longvelden {beiderzijds|}",
    "geen {infiltraat|consolidatie|pneumothorax|nodulaire afwijkingen}",
    "{atelectase|litteken|granuloom} {links|rechts} {basaal|apicaal}",
    "{hyperinflatie|emfyseem|afgeplatte diafragmakoepels}",
)
BONES = Phrases(
    "{degeneratieve afwijkingen|spondylose|lichte scoliose} {thoracaal|van de wervelkolom}",
    "{skelet|weke delen} {intact|zonder afwijkingen}",
    "oude ribfractuur {links|rechts}",
)
FAILURE = Phrases(f"conclusie: {{beeld van|passend bij|verdenking|tekenen van|}} {_FAILURE}")
NO_FAILURE = Phrases(
    f"conclusie: {{geen|geen beeld van|niet passend bij|geen verdenking}} {_FAILURE}",
    "conclusie: {geen acute pathologie|geen actieve afwijkingen|ongewijzigd beeld|stabiel beeld}",
)
CALCIUM = Phrases(f"{{tevens|daarnaast|verder}} {{vasculaire|aortale}} {_CALCIUM}")
NO_CALCIUM = Phrases(f"{{tevens|daarnaast|verder}} geen {{vasculaire|aortale}} {_CALCIUM}")


def reports(rng: np.random.Generator, failure: np.ndarray, calcified: np.ndarray) -> np.ndarray:
    """Return a report for each patient, who may have signs of heart `failure` and a `calcified` aorta."""
    count = len(failure)
    return join(
        TECHNIQUE.draw(rng, count),
        np.where(failure, LARGE_HEART.draw(rng, count), NORMAL_HEART.draw(rng, count)),
        np.where(failure, CONGESTED.draw(rng, count), UNCONGESTED.draw(rng, count)),
        np.where(calcified, CALCIFIED.draw(rng, count), UNCALCIFIED.draw(rng, count)),
        LUNGS.draw(rng, count),
        BONES.draw(rng, count),
        np.where(failure, FAILURE.draw(rng, count), NO_FAILURE.draw(rng, count)),
        np.where(calcified, CALCIUM.draw(rng, count, 0.8), NO_CALCIUM.draw(rng, count, 0.6)),
    )
