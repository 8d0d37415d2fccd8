"""Train with Stable-Baselines3 on `gym_env`, export to ONNX, and enter the leaderboard.

python examples/submit_from_sb3.py [STEPS] [BOARD]
"""

import sys

import gymnasium
import torch
from stable_baselines3 import PPO

import harness

LAYOUT = "cramped_room"
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
board = sys.argv[2] if len(sys.argv) > 2 else "leaderboard"


class StageRewards(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward + info["stage_reward"], terminated, truncated, info


env = harness.gym_env(partner="bc_train", layout=LAYOUT)
model = PPO("MlpPolicy", StageRewards(env), batch_size=256, ent_coef=0.01, seed=0, device="cpu").learn(steps)

# The input is named for its observation, and the output for what it holds. Any batch size must work.
torch.onnx.export(
    torch.nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net),
    (torch.zeros(1, 96),),
    "sb3.onnx",
    input_names=["features"],
    output_names=["logits"],
    dynamic_axes={"features": {0: "batch"}, "logits": {0: "batch"}},
    dynamo=False,
)
seen = harness.Provenance(method="sb3_ppo", steps=model.num_timesteps).including([env.provenance])
harness.save_policy("sb3.onnx", "sb3.onnx", LAYOUT, seen)

entry = harness.submit("sb3.onnx", name="sb3_ppo", board=board, description="Stable-Baselines3's PPO.")
print(f"{entry.folder}: {entry.scores.overall.text()}")
