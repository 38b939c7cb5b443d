# What `cgap tune` searches. Give your own copy with --space.
# A list is a choice among its values. A setting that is left out keeps the preset's value.
trials: 16
variant: [full, SC, BiSSM, none]
depth: [2, 3, 4]
width: [16, 32, 64]
# Drawn evenly on a logarithmic scale.
learning_rate: {low: 0.0005, high: 0.01}
# Matches below this PCE are not trained on; 0 takes them all.
min_pce: [0, 100, 300, 1000]
