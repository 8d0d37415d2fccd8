"""The columns of a cook's memory. All start at zero."""

(
    LAST_CELL,
    LAST_DISTANCE,  # to its goal
    DETOUR,  # how much longer than the shortest its way there was
    STUCK,  # failed moves since it last moved
    CONTESTED,  # whether it was ready to give way
    PARTNER_CELL,
    PARTNER_STILL,  # steps since the partner moved
    PUSHES,  # how often it has walked into the partner since then, with no answer
    PARTNER_HELD,
    PARTNER_DUE,  # steps that the partner needed to get its item into use
    PARTNER_DELAY,  # steps for which that has not come closer
    DAWDLED,  # steps idled away with the present item in hand
    MISLAID,  # the counter where it last left something for no reason
    FORGOTTEN_FOR,  # steps until it thinks of that counter again
    MEMORY_WIDTH,
) = range(15)
