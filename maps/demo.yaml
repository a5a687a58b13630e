# The demo district. The simulator generates it from these keys, surveys it and builds its map on first use.
seed: 7
columns: 2
rows: 1
block_m: [84, 48]
