# MI-CNN: the SMART paper's multimodal model with a convolution over the report.
extends: smart
inputs:
  report:
    encode:
      - embedding: {width: 500}
      - cnn: {filters: 128, size: 5, dropout: 0.2}
