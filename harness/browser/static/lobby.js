// Choosing a kitchen, and who cooks in it.

import { button, el, spaced } from "./dom.js";
import { KitchenView } from "./kitchen.js";
import { HATS, portrait } from "./sprites.js";

// Kept from game to game. `agents` are the partner, and who takes the person's seat in a watched game.
let choice, started;

/** The message that started the last game. A study has none. */
export const again = () => started;

export function lobby({ kitchens, featured, layout, policies }, send) {
  // By name, because a restarted server may number its offers differently.
  const offer = JSON.stringify([kitchens, policies].map((list) => list.map(({ name }) => name)));
  if (choice?.offer !== offer) {
    const second = policies[1]?.group === "Your choice" ? 1 : 0;
    choice = { offer, layout, seat: 0, watching: false, agents: [0, second] };
  }
  let playable = null;
  const board = el(".board"), caption = el(".caption"), seats = el(".seats");
  const start = button("", () => send((started = { type: "start", layout: choice.layout, seats: seating() })), ".primary.big");
  const thumbnails = kitchens.slice(0, featured).map((kitchen, index) =>
    button([el(".thumb", {}, new KitchenView(kitchen, { pixels: 240 }).canvas), spaced(kitchen.name)], () => look(index)));
  const more = el("select", { ariaLabel: "More kitchens", onchange: () => look(Number(more.value)) },
    el("option", { value: "", disabled: true }, `${kitchens.length - featured} more kitchens…`),
    kitchens.map(({ name }, value) => value >= featured && el("option", { value }, spaced(name))));
  const modes = ["Cook with an agent", "Watch two agents"].map((label, index) =>
    button(label, () => change({ watching: Boolean(index) })));

  const agentIn = (seat) => (seat === choice.seat ? 1 : 0);
  const isYou = (seat) => seat === choice.seat && !choice.watching;
  const usable = (policy) => !playable || playable.includes(policy);

  function seating() {
    // Where the chosen agent cannot play this kitchen, the first that can stands in.
    const agents = choice.agents.map((policy) => (usable(policy) ? policy : playable[0]));
    return [0, 1].map((seat) => (isYou(seat) ? null : agents[agentIn(seat)]));
  }

  function look(index) {
    playable = null;
    change({ layout: index });
    send({ type: "look", layout: index });
  }

  function picker(seat, chosen) {
    const onchange = ({ target }) => {
      choice.agents[agentIn(seat)] = Number(target.value);
      change({});
      seats.querySelector(`#${target.id}`).focus();
    };
    const groups = [...new Set(policies.map(({ group }) => group))].map((label) =>
      el("optgroup", { label }, policies.map(({ name, group }, value) => group === label &&
        el("option", { value, selected: value === chosen, disabled: !usable(value) },
          usable(value) ? name : `${name} (not for this kitchen)`))));
    return el("select", { id: `seat${seat}`, ariaLabel: `The agent in the ${HATS[seat]} hat`, onchange }, groups);
  }

  function seatCard(policy, seat) {
    return el(`.card.seat.${HATS[seat]}`, {}, portrait(seat), el("", {},
      el("h2", {}, `${HATS[seat]} hat`),
      policy === null ? el("strong", {}, "You") : picker(seat, policy),
      el("small", {}, policy === null ? "Arrow keys or WASD, and the space bar." : policies[policy]?.description)));
  }

  function change(changes) {
    Object.assign(choice, changes);
    const kitchen = kitchens[choice.layout];
    board.replaceChildren(new KitchenView(kitchen, { you: choice.watching ? null : choice.seat }).canvas);
    caption.replaceChildren(el("", {}, el("h1", {}, spaced(kitchen.name)), el("small", {}, kitchen.description)), more);
    seats.replaceChildren(...seating().map(seatCard));
    thumbnails.forEach((node, index) => (node.ariaPressed = index === choice.layout));
    modes.forEach((node, index) => (node.ariaPressed = Boolean(index) === choice.watching));
    more.value = choice.layout < featured ? "" : choice.layout;
    start.textContent = choice.watching ? "Start watching" : "Start cooking";
    start.disabled = !playable?.length;
  }

  look(choice.layout);
  return {
    node: el(".split.lobby", {},
      el(".stage", {}, caption, board, el(".thumbnails", {}, thumbnails)),
      el("aside", {}, el(".modes", {}, modes), seats, button("⇅ Swap seats", () => change({ seat: 1 - choice.seat })), start)),
    on: {
      playable(reply) {
        if (reply.layout !== choice.layout) return;
        playable = reply.policies;
        change({});
      },
    },
  };
}
