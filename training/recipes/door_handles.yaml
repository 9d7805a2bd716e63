# The shipped `door_handles` model. docs/landmarks.md has the command.
kind: landmarks
categories: [door_handle]
within: [car, van]
min_height: 40
on_side: true
tolerance: 0.02
pyramid: true
neck_channels: 64
max_pixels: 200000

canvas: [256, 128]
zoom: {canvas: [128, 96]}
steps: 15000
point_weight: 16
optimiser: muon
learning_rate: 0.0015
trunk_rate: 0.6
keep: 0.5
quantise: true
int8_share: 0.05
holdout: 0.08
close_share: 0.22
distant_share: 0.12
rendered_share: 0.025
rendered_streets: 60

sets:
  - path: car_handles
    share: 96
    credit: >-
      the Car Door Handle Dataset (Singh, Hoiem, Forsyth 2016), on photos and boxes of Krause et
      al. (2013)
    licence: &unstated Some of the data states no licence.
  # Frames with no car's door in them.
  - path: door_detect
    share: 1.5
    calibrates: false
    credit: DoorDetect rooms (Arduengo, Torras, Sentis)
    licence: *unstated
  - path: voc
    share: 2.5
    names: {car: ignore, bus: ignore}
    calibrates: false
    credit: Pascal VOC 2007 (Everingham et al.)
    licence: *unstated
