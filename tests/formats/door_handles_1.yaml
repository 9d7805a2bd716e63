# The shipped `door_handles` model. docs/landmarks.md has the command.
kind: landmarks
categories: [door_handle]
within: [car, van]
min_height: 40
on_side: true
tolerance: 0.02

chain: 3
chain_channels: 16
carry: true
second_look: 40
detail: 1.5

canvas: [256, 128]
steps: 5500
holdout: 0.08
trunk_rate: 0.8
distant_share: 0.15
rendered_share: 0.025
rendered_streets: 60

training_data: >-
  The Car Door Handle Dataset (Singh, Hoiem, Forsyth 2016), on photos and boxes of Krause et al.
  (2013); rendered streets. The backbone was pretrained on ImageNet, then on KITTI's cars.
licence: >-
  Research use. KITTI is CC BY-NC-SA 3.0, and the copies of the other data sets state no licence.
