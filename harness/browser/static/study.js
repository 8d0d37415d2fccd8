// The screens of a study, around its games.

import { button, el, minutes, paragraphs } from "./dom.js";
import { KitchenView } from "./kitchen.js";
import { controls, howTo, orders } from "./panels.js";
import { HATS, icon } from "./sprites.js";
import { keepToken } from "./tokens.js";

const sheet = (heading, ...children) => el(".card.sheet", {}, el("h1", {}, heading), ...children);

export function progress({ number, rounds }) {
  if (number === undefined) return [];
  const dots = Array.from({ length: Math.min(rounds, 20) }, (_, index) => el(index < number ? "i.reached" : "i"));
  return [number ? `Round ${number} of ${rounds}` : "Practice", ...dots];
}

export function consent({ text }, send) {
  const decline = () => node.replaceChildren(
    el("h1", {}, "Thank you for your time"), el("p", {}, "Nothing was recorded. You can close this page."));
  const node = sheet("Before you begin", paragraphs(text),
    el(".row", {}, button("I agree", () => send({ type: "consent" }), ".primary"), button("I do not agree", decline)));
  return { node };
}

export const full = () => ({ node: sheet("This study is full", el("p", {}, "Thank you for your interest.")) });

export function briefing({ number, partner, kitchen, you, seconds, resuming }, send) {
  const task = number ? `Serve as many soups as you can in ${minutes(seconds)}.` : "Try out the keys. This round does not count.";
  const start = button(resuming ? "Continue the round" : "Start the round", () => send({ type: "begin" }), ".primary.big");
  return {
    node: el(".split", {},
      el(".stage", {},
        el(".caption", {}, el("", {},
          el("h1", {}, number ? `Cook with ${partner}` : "A practice round"),
          el("small", {}, `You wear the ${HATS[you]} hat. ${resuming ? "The round goes on from where it stopped." : task}`))),
        el(".board", {}, new KitchenView(kitchen, { you }).canvas),
        controls().node),
      el("aside", {}, orders(kitchen), howTo(kitchen), start)),
  };
}

export function questions({ round, partner, score, questions: asked, longest }, send) {
  // Fields are numbered: a researcher's name for one might shadow a property of the form.
  const fields = asked.map((question, index) => el("fieldset", {},
    el("legend", { dir: "auto" }, question.text),
    question.kind === "rating"
      ? scale(question, `q${index}`)
      : el("textarea", { name: `q${index}`, maxLength: longest, rows: 3, placeholder: "Optional", ariaLabel: question.text })));
  function onsubmit(event) {
    event.preventDefault();
    const given = new FormData(event.target);
    const answers = asked.map(({ name, kind }, index) => [name, (kind === "rating" ? Number : String)(given.get(`q${index}`))]);
    send({ type: "answers", round, answers: Object.fromEntries(answers) });
  }
  return {
    round,
    node: sheet(`How was cooking with ${partner}?`,
      el("p.dim", {}, `Together you scored ${score}.`),
      el("form", { onsubmit }, fields, el("button.primary", {}, "Continue"))),
  };
}

function scale({ points, low, high }, name) {
  const choices = Array.from({ length: points }, (_, index) =>
    el("label", {}, el("input", { type: "radio", name, value: index + 1, required: true }), String(index + 1)));
  return [el(".scale", {}, choices), el(".ends", {}, el("small", {}, low), el("small", {}, high))];
}

export function done({ study, code, text }) {
  function handOver() {
    if (!confirm("This browser will forget your completion code. Have you noted it?")) return;
    keepToken(study, undefined);
    location.reload();
  }
  return {
    node: el(".card.sheet.centred", {},
      icon("objects/soup-onion-dish"),
      el("h1", {}, "Thank you for cooking"),
      el("p.dim", {}, "Your completion code is"),
      el("code", { id: "code" }, code),
      paragraphs(text),
      button("Hand over to the next participant", handOver, ".quiet")),
  };
}
