// A participant's secret stays in the browser, so that a reload or a closed tab loses nothing.

const KEY = "harness-studies";
let known = {};

export function tokens() {
  try {
    known = JSON.parse(localStorage.getItem(KEY)) ?? known;
  } catch {
    // Storage is blocked. The token then lasts as long as the page.
  }
  return known;
}

/** With no token, forget the study. */
export function keepToken(study, token) {
  known = { ...tokens(), [study]: token };
  try {
    localStorage.setItem(KEY, JSON.stringify(known));
  } catch {
    // As above.
  }
}
