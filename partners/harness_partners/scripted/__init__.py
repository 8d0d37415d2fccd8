"""Cooks that follow rules of thumb, in any kitchen.

Worked out once: `floor` (who can get where), `recipes` (what to cook) and `kitchen` (who does what).
At each step: `scene` (how things stand), `errands` (what to do), `routes` and `traffic` (how to get there).
`mess` distracts the messy cook.
"""

from harness_partners.scripted.cooks import Cook, Filler, Messy, Server

__all__ = ["Cook", "Filler", "Messy", "Server"]
