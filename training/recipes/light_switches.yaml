# The shipped `light_switches` model. docs/landmarks.md has the command.
kind: landmarks
categories: [light_switch]
on_wall: true
pyramid: true
recheck: true
keep: 0.5
neck_channels: 64
max_pixels: 409600

canvas: [192, 160]
other_canvases: [[192, 160], [288, 256], [192, 160], [192, 160], [416, 384]]
steps: 9000
batch: 14
optimiser: muon
learning_rate: 0.001
trunk_rate: 0.3
drop_path: 0.1
quantise: true
holdout: 0.16
false_alarm_cost: 2

pasted: 0.45
plates: 0.5
inverted_share: 0.06
decoys: [decoy]

sets:
  - path: light_switches
    share: 46
    credit: NYU Depth v2 rooms (Silberman et al. 2012), model-labelled
    licence: &unstated Some of the data states no licence.
  - path: switches_close
    share: 7
    holdout: 0
    credit: close-ups of switches (leo038/switch_detection)
    licence: The close-ups are Apache-2.0.
  # These label no switch themselves. Ours were proposed by one model, and sorted by another.
  - path: door_detect
    labels: labels/switches_in_door_detect.csv
    share: 25
    credit: DoorDetect rooms (Arduengo, Torras, Sentis), with model-labelled switches
    licence: *unstated
  - path: voc
    labels: labels/switches_in_voc.csv
    share: 14
    calibrates: false
    credit: Pascal VOC 2007 (Everingham et al.), with model-labelled switches
    licence: *unstated
  - path: coco
    labels: labels/switches_in_coco.csv
    share: 8
    calibrates: false
    credit: COCO 2017 (Lin et al.), with model-labelled switches
    licence: *unstated
