# Pred 3 at the paper's size and schedule: its own trunk from scratch, for 2,600 epochs. For a GPU.
kind: landmarks
categories: [door_handle]
within: [car]
tolerance: 0.02
answer: chain
chain: 3
chain_channels: 128
backbone: paper
pretrained: false
canvas: [512, 288]
batch: 10
steps: 500000
learning_rate: 0.00005
weight_decay: 0
