// The keyboard. Every press is sent at once, and the server gives each a tick of its own.

const STAY = 4, INTERACT = 5;
// By position, so WASD is the same four keys on any layout.
const ACTIONS = {
  ArrowUp: 0, KeyW: 0, ArrowDown: 1, KeyS: 1, ArrowRight: 2, KeyD: 2, ArrowLeft: 3, KeyA: 3, Space: INTERACT,
};
// Longer than a tap, so that one tap never moves twice.
const HOLD_MS = 200;

/** Listens until `signal` aborts. Keys count only while `live()`, and `light(action, down)` shows them. */
export function listen(send, live, light, signal) {
  let down = [], held = STAY, timer;

  function hold(action) {
    clearTimeout(timer);
    if (action !== held) send({ type: "hold", action: (held = action) });
  }

  function holdNewest() {
    hold(STAY);
    if (down.length) timer = setTimeout(() => hold(ACTIONS[down.at(-1)]), HOLD_MS);
  }

  function release(code) {
    const wasNewest = down.at(-1) === code;
    light(ACTIONS[code], false);
    down = down.filter((each) => each !== code);
    if (wasNewest) holdNewest();
  }

  addEventListener("keydown", (event) => {
    const action = ACTIONS[event.code];
    if (action === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    light(action, true);
    if (live()) send({ type: "press", action });
    if (action !== INTERACT) {
      down.push(event.code);
      holdNewest();
    }
  }, { signal });
  addEventListener("keyup", (event) => release(event.code), { signal });
  addEventListener("blur", () => Object.keys(ACTIONS).forEach(release), { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
}
