# MI-LSTM: the SMART paper's multimodal model with a one-way LSTM over the report.
extends: smart
inputs:
  report:
    encode:
      - embedding: {width: 500}
      - lstm: {units: 100, dropout: 0.2, recurrent_dropout: 0.2}
