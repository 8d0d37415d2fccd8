"""Self-play with Stable-Baselines3, through SuperSuit's wrappers and its vector env.

python examples/supersuit_training.py [STEPS]
"""

import sys

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import harness

env = harness.parallel_env("cramped_room")  # wrap the parallel env, not the AEC one
env = supersuit.sticky_actions_v0(env, repeat_action_probability=0.05)
env = supersuit.frame_stack_v1(env, 2)
env = supersuit.pettingzoo_env_to_vec_env_v1(env)
env = VecMonitor(supersuit.concat_vec_envs_v1(env, 8, base_class="stable_baselines3"))

model = PPO("MlpPolicy", env, n_steps=400, batch_size=800, n_epochs=4, ent_coef=0.01, device="cpu")
model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 500_000)
scores = [episode["r"] for episode in model.ep_info_buffer]
print(f"{model.num_timesteps} steps, mean score {sum(scores) / len(scores):.1f}")
