"""Named settings for `--preset`. An agent takes those of a preset's settings that it has."""

from harness.training.learner import Preset

_EPOCH = 5 * 400


def _paper_schedule(epochs: int, cutoff_epoch: int, fade_steps: int) -> dict[str, float]:
    steps = epochs * _EPOCH
    return {"steps": steps, "cutoff_epoch": cutoff_epoch, "fade_steps": fade_steps}


_FIRST_TWO = {"discount": 0.9, "gae_lambda": 0.9, "clip": 0.03, "critic_learning_rate": 3e-4}
_FIRST_TWO |= {"lambda_a": 0.03, "lambda_h": 1.0}
_RING = {"discount": 0.99, "gae_lambda": 0.98, "clip": 0.02, "critic_learning_rate": 2e-4}
_RING |= {"lambda_a": 0.01, "lambda_h": 0.2}

PRESETS = {
    # Hao et al. (2024). docs/bcd.md lists where this departs from their code.
    "paper": Preset(
        settings={
            "observation": "features_blind",
            "network": "conv",
            "hidden": (64, 64),
            "activation": "tanh",
            "mixed_precision": False,
            "envs": 5,
            "rollout_steps": 400,
            "passes": 60,
            "minibatch": 1000,
            "learning_rate": 1e-4,
            "entropy": 0,
            "anneal": False,
            "max_grad_norm": 0,
            "kl_stop": 0.015,
            "critic_target": "rewards_to_go",
            "horizon_is_terminal": True,
            "reward_scale": 1,
            "warm_up": 0,
            "human_starts": 0,
            "random_starts": 0,
            "standardise": False,
            "lambda_c": 1.0,
        },
        by_layout={
            "cramped_room": _FIRST_TWO | _paper_schedule(400, 100, 250_000),
            "asymmetric_advantages": _FIRST_TWO | _paper_schedule(400, 150, 250_000),
            "coordination_ring": _RING | _paper_schedule(600, 300, 500_000),
        },
        seats=(0,),
        partner_modifiers="@raw@greedy",
    ),
}
