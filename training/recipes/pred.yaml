# Pred: one latent landmark predicts the target.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [256, 128]
steps: 5800
optimiser: muon
holdout: 0.05
answer: chain
chain: 1
chain_stride: 8
reach: 25
