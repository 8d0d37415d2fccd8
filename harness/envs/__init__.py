"""The game behind other libraries' interfaces: PettingZoo, Gymnasium, and a plain vector env."""
