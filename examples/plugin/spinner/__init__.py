"""The catalogue. It is imported whenever names are listed, so it only points at the code."""

from harness import Item

CATALOGUE = [Item("partner", "spinner", "Walks in circles.", "spinner.policy:Spinner")]
