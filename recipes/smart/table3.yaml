# Study: the five models of the SMART paper's Table 3 and Figure 2.
extends: smart
lead: mi-bilstm
variants:
  v-nn: {extends: smart/v-nn}
  t-bilstm: {extends: smart/t-bilstm}
  mi-cnn: {extends: smart/mi-cnn}
  mi-lstm: {extends: smart/mi-lstm}
  mi-bilstm: {}
