// The sprite sheet, and the touches that give its flat tiles some depth. One cell is one unit of the canvas.

import { el } from "./dom.js";

const sheet = Object.assign(new Image(), { src: "sprites.png" });
const [names] = await Promise.all([fetch("sprites.json").then((reply) => reply.json()), sheet.decode()]);
const places = new Map(names.map((name, index) => [name, index]));
export const SIZE = sheet.height;
export const HATS = ["blue", "green"];
const DOT = 1 / SIZE;

export function fill(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

export function stamp(pen, name, x, y) {
  pen.drawImage(sheet, places.get(name) * SIZE, 0, SIZE, SIZE, x, y, 1, 1);
  if (name === "terrain/serve") {
    // The sprite is plain grey, so a cloche says what it is for.
    const rows = [[7, 3, 1], [5, 4, 5], [4, 5, 7], [3, 6, 9], [3, 7, 9], [3, 8, 9], [2, 10, 11]];
    for (const [left, top, width] of rows) fill(pen, "#565c66", x + left * DOT, y + top * DOT, width * DOT, DOT);
    fill(pen, "#e9edf2", x + 5 * DOT, y + 6 * DOT, DOT, 2 * DOT);
  }
}

export function drawTerrain(pen, terrain) {
  const isFloor = (x, y) => terrain[y]?.[x] === "terrain/floor";
  terrain.forEach((row, y) => row.forEach((name, x) => {
    stamp(pen, name, x, y);
    if (isFloor(x, y)) {
      fill(pen, (x + y) % 2 ? "#fff6e670" : "#fff6e640", x, y, 1, 1);
      if (!isFloor(x, y - 1)) fill(pen, "#3a1d0038", x, y, 1, 2 * DOT);
      if (!isFloor(x - 1, y)) fill(pen, "#3a1d0020", x, y, DOT, 1);
    } else {
      fill(pen, "#ffe2a830", x, y, 1, DOT / 2);
      fill(pen, "#2a140028", x + 1 - DOT / 2, y, DOT / 2, 1);
      const front = isFloor(x, y + 1) || y === terrain.length - 1;
      fill(pen, front ? "#2a140070" : "#2a140028", x, y + 1 - (front ? DOT : DOT / 2), 1, front ? DOT : DOT / 2);
    }
  }));
}

/** A canvas's pen, with `cell` pixels to the unit. */
export function penFor(canvas, columns, rows, cell) {
  Object.assign(canvas, { width: columns * cell, height: rows * cell });
  const pen = canvas.getContext("2d");
  pen.scale(cell, cell);
  pen.imageSmoothingEnabled = false;
  return pen;
}

export function icon(...layers) {
  const canvas = el("canvas.icon", { ariaHidden: "true" });
  const pen = penFor(canvas, 1, 1, SIZE * 6);
  for (const name of layers) stamp(pen, name, 0, 0);
  return canvas;
}

export const portrait = (seat) => icon("chefs/SOUTH", `chefs/SOUTH-${HATS[seat]}hat`);
