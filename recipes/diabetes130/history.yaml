# The same, with each patient's earlier stays as a sequence. A later stay is never seen.
extends: diabetes130
data: {time: encounter_id}  # the data have no dates, but the ids are in time order
inputs: {stay: {history: 5}}
