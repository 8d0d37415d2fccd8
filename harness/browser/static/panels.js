// The cards beside a kitchen.

import { el } from "./dom.js";
import { HATS, icon, portrait } from "./sprites.js";

const SYMBOLS = ["↑", "↓", "→", "←"];
const ACTION_NAMES = ["north", "south", "east", "west", "stay", "interact"];

const card = (heading, ...children) => el("section.card", {}, el("h2", {}, heading), ...children);

export const howTo = ({ how_to }) =>
  card("How to cook", el("ol.how-to", {}, how_to.map(({ sprite, text }) => el("li", {}, icon(sprite), text))));

export const orders = (kitchen) =>
  card("Orders", el("ul.orders", {}, kitchen.orders.map(({ ingredients, pay }) =>
    el("li", { title: ingredients.join(", "), ariaLabel: `${ingredients.join(", ")}: ${pay} points` },
      ingredients.map((name) => icon(`objects/${name}`)), el("b", {}, `+${pay}`)))));

export function controls() {
  const caps = [...SYMBOLS.map((symbol) => el("kbd", {}, symbol)), null, el("kbd.wide", {}, "Space")];
  const node = el(".controls", {},
    el("span", {}, caps[3], caps[0], caps[1], caps[2], "or WASD to move"),
    el("span", {}, caps[5], "to use what you face"));
  return { node, light: (action, down) => caps[action]?.classList.toggle("down", down) };
}

export const nameTag = (seat, label) =>
  el(`span.tag.${HATS[seat]}`, { title: label }, portrait(seat), el("span", {}, label));

/** An agent's probabilities for its next action, with the one that it drew marked. */
export function thoughts(seat, label) {
  const rows = ACTION_NAMES.map((name) => {
    const bar = el("i"), share = el("span.share", {}, "–");
    return { bar, share, node: el("li", {}, name, el("span.bar", {}, bar), share) };
  });
  return {
    node: el(`section.card.${HATS[seat]}`, {}, nameTag(seat, label), el("ul.odds", {}, rows.map(({ node }) => node))),
    show: ({ probabilities, action }) => rows.forEach(({ bar, share, node }, index) => {
      bar.style.width = share.textContent = `${Math.round(100 * probabilities[index])}%`;
      node.classList.toggle("chosen", index === action);
    }),
  };
}
