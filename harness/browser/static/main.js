// The connection, and which screen is showing. A screen is {node, on: {message type: handler}, close}.

import { button, el } from "./dom.js";
import { game } from "./game.js";
import { lobby } from "./lobby.js";
import * as study from "./study.js";
import { keepToken, tokens } from "./tokens.js";

const { briefing, consent, done, full, questions } = study;
const SCREENS = { lobby, game, briefing, consent, done, full, questions };
const FINAL_CLOSE_CODES = [1008, 1009, 4000];
const notice = document.querySelector("#notice");
let socket, screen;

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

function tell(...parts) {
  notice.replaceChildren(...parts);
  notice.hidden = !parts.length;
}

function show(message) {
  tell();
  // After a lost connection, keep the answers that are half filled in.
  if (message.type === "questions" && screen?.round === message.round) return;
  screen?.close?.();
  screen = SCREENS[message.type](message, send);
  if (message.title) {
    document.title = document.querySelector("#title").textContent = message.title;
    document.querySelector("#place").replaceChildren(...study.progress(message));
  }
  document.querySelector("main").replaceChildren(screen.node);
  scrollTo(0, 0);
}

function hear(message) {
  if (message.type in SCREENS) show(message);
  else if (message.type === "token") keepToken(message.study, message.token);
  else if (message.type === "problem") tell(message.text, button("Go back", () => send({ type: "leave" })));
  else screen?.on?.[message.type]?.(message);
}

function connect() {
  socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
  socket.onopen = () => send({ type: "hello", tokens: tokens() });
  socket.onmessage = (event) => hear(JSON.parse(event.data));
  socket.onclose = ({ code, reason }) => {
    if (FINAL_CLOSE_CODES.includes(code)) {
      tell(reason || "The server closed the connection.", button("Reload", () => location.reload()));
    } else {
      tell(el("span.spinner"), `${reason || "The connection was lost."} Trying again…`);
      setTimeout(connect, 1000);
    }
  };
}

connect();
