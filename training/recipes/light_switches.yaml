# The shipped `light_switches` model. docs/landmarks.md has the command.
kind: landmarks
categories: [light_switch]
on_wall: true
pyramid: true
recheck: true
neck_channels: 64
max_pixels: 409600

canvas: [192, 160]
other_canvases: [[192, 160], [288, 256], [192, 160], [192, 160], [416, 384]]
steps: 5000
batch: 14
optimiser: muon
learning_rate: 0.001
trunk_rate: 0.3
drop_path: 0.1
quantise: true
holdout: 0.16
false_alarm_cost: 1

pasted: 0.4
plates: 0.6
inverted_share: 0.06

sets:
  - path: light_switches
    share: 68
    credit: NYU Depth v2 rooms (Silberman et al. 2012), model-labelled
    licence: &unstated Some of the data states no licence.
  - path: switches_close
    share: 8
    credit: close-ups of switches (leo038/switch_detection)
    licence: The close-ups are Apache-2.0.
  # These have walls to paste plates on, and things to reject; a few show an unlabelled switch.
  - path: door_detect
    share: 9
    calibrates: false
    credit: DoorDetect rooms (Arduengo, Torras, Sentis)
    licence: *unstated
  - path: voc
    share: 15
    calibrates: false
    credit: Pascal VOC 2007 (Everingham et al.)
    licence: *unstated
