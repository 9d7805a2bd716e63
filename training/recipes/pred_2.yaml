# Pred 2: a chain of two latent landmarks.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
canvas: [192, 96]
steps: 600
holdout: 0.05
answer: chain
chain: 2
