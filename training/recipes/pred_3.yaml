# Pred 3: a chain of three latent landmarks.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [256, 128]
steps: 4700
optimiser: muon
holdout: 0.05
answer: chain
chain: 3
chain_stride: 8
reach: 25
