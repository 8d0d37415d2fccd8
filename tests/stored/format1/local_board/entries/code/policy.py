import harness


def wanderer(game):
    return harness.load_policy("scripted@noisy=0.1", game)


policy = wanderer
