"""Where each value sits in an observation. docs/envs.md has the same as tables."""

# `features` and `features_blind`: the own block, the partner's block, and two positions.
BLOCK = 46
PARTNER_OFFSET, OWN_POSITION, N_FEATURES = 92, 94, 96

# Within a block.
FACING = 0
HOLDING_ONION, HOLDING_SOUP, HOLDING_DISH, HOLDING_TOMATO = range(4, 8)
NEAREST_ITEM = 8  # dx and dy for each of onion, tomato, dish and soup
SOUP_CONTENTS, NEAREST_SERVING, NEAREST_EMPTY_COUNTER = 16, 18, 20
POTS, POT_WIDTH = 22, 10
WALLS = 42

# Within a pot.
POT_EXISTS, POT_EMPTY, POT_FULL, POT_COOKING, POT_READY = range(5)
POT_ONIONS, POT_TOMATOES, POT_TICKS, POT_OFFSET = range(5, 9)

# `grid`. Positions, facings and ingredients each take consecutive layers.
POSITION_LAYERS, FACING_LAYERS, TERRAIN_LAYERS, POT_LAYERS, SOUP_LAYERS = 0, 2, 10, 16, 18
TICKS_LAYER, READY_LAYER, DISH_LAYER, ONION_LAYER, TOMATO_LAYER, URGENCY_LAYER = range(20, 26)
LAYERS = 26
URGENT_STEPS = 40
