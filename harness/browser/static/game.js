// A game as it is played or watched.

import { button, el, minutes } from "./dom.js";
import { listen } from "./keys.js";
import { KitchenView } from "./kitchen.js";
import { again } from "./lobby.js";
import { controls, howTo, nameTag, orders, thoughts } from "./panels.js";

const HURRY_SECONDS = 10;
// A cook may still be hammering the space bar as the time runs out.
const SETTLE_MS = 800;

export function game({ kitchen, labels, you, steps, step_ms, countdown_ms, frame }, send) {
  const watching = you === null, inStudy = !again(), over = new AbortController();
  const view = new KitchenView(kitchen, { you });
  const score = el("b", { id: "score" }), time = el("b", { id: "time" }), step = el("small", { id: "step" });
  const fuse = el("i"), cover = el(".cover", { hidden: watching });
  const minds = watching ? labels.map((label, seat) => thoughts(seat, label)) : [];
  const leave = (label) => button(label, () => send({ type: "leave" }));
  const startsAt = performance.now() + countdown_ms - step_ms;
  let points = frame.score, live = false, timer;

  function show(shown, glide) {
    const seconds = ((steps - shown.step) * step_ms) / 1000;
    if (shown.served.length) view.cheer(shown.served[0], `+${Math.round(100 * (shown.score - points)) / 100}`);
    view.show(shown, glide);
    points = shown.score;
    score.textContent = Math.round(100 * points) / 100;
    time.textContent = minutes(seconds);
    time.classList.toggle("hurry", seconds <= HURRY_SECONDS);
    step.textContent = watching ? `step ${shown.step} of ${steps}` : "time left";
    fuse.style.width = `${100 * (1 - shown.step / steps)}%`;
  }

  function begin() {
    clearTimeout(timer);
    live = cover.hidden = true;
  }

  function countDown() {
    const left = startsAt - performance.now();
    if (left <= 0) return begin();
    cover.replaceChildren(el(".count", {}, String(Math.ceil(left / 1000))));
    timer = setTimeout(countDown, left % 1000);
  }

  function finish({ soups, missed_ticks, file }) {
    over.abort();
    const repeat = button("Play again", () => send(again()), ".primary");
    cover.replaceChildren(el(".card.result", {},
      el("h2", {}, "Time is up"),
      el(".count", {}, score.textContent),
      el("p", {}, `${soups} soup${soups === 1 ? "" : "s"} served`),
      missed_ticks > 0 && el("p.dim", {}, `An agent was too slow for ${missed_ticks} of ${steps} ticks.`),
      el(".row", {}, repeat, leave("Change kitchen")),
      el("small", {}, "Saved as ", el("code", {}, file))));
    cover.hidden = false;
    timer = setTimeout(() => repeat.focus(), SETTLE_MS);
  }

  function cookingKeys() {
    const { node, light } = controls();
    listen(send, () => live, light, over.signal);
    countDown();
    return node;
  }

  const node = el(".split", {},
    el(".stage", {},
      el(".hud", {},
        el(".figure", {}, score, el("small", {}, "score")),
        el(".row", {}, labels.map((label, seat) => nameTag(seat, label))),
        el(".figure.end", {}, time, step)),
      el(".fuse", {}, fuse),
      el(".board", {}, view.canvas, cover),
      watching ? transport(send, over.signal) : cookingKeys()),
    el("aside", {},
      watching ? minds.map((mind) => mind.node) : [orders(kitchen), howTo(kitchen)],
      !inStudy && leave("Leave the game")));
  show(frame, false);
  return {
    node,
    on: {
      frame(shown) {
        if (!live) begin();
        show(shown, true);
      },
      thought: (thought) => minds[thought.seat]?.show(thought),
      over: finish,
    },
    close() {
      over.abort();
      clearTimeout(timer);
    },
  };
}

function transport(send, signal) {
  let paused = false;
  function order(type) {
    paused = type !== "resume";
    toggle.textContent = paused ? "Resume" : "Pause";
    send({ type });
  }
  const flip = () => order(paused ? "resume" : "pause"), advance = () => order("step");
  const toggle = button("Pause", flip, ".primary"), stepper = button("Step", advance);
  addEventListener("keydown", (event) => {
    if (event.code === "ArrowRight") advance();
    // On a button, the space bar clicks that button.
    if (event.code === "Space" && !event.target.closest("button")) {
      event.preventDefault();
      if (!event.repeat) flip();
    }
  }, { signal });
  signal.addEventListener("abort", () => (toggle.disabled = stepper.disabled = true));
  return el(".controls", {}, el("span", {}, toggle, el("kbd.wide", {}, "Space")), el("span", {}, stepper, el("kbd", {}, "→")));
}
