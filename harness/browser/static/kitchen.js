// Drawing the scenes that the server sends.

import { el, spaced } from "./dom.js";
import { SIZE, drawTerrain, penFor, stamp } from "./sprites.js";

const GLIDE_MS = 80, CHEER_MS = 1100;
const SEAT_COLOURS = ["#1673b8", "#0d8a5a"];

export class KitchenView {
  #pen; #backdrop; #you; #scene; #before;
  #shownAt = 0; #cheers = []; #request = 0;

  /** `you` is the seat to mark, and `pixels` about how long the canvas's longer side is. */
  constructor(kitchen, { you = null, pixels = 1200 } = {}) {
    const [columns, rows] = [kitchen.terrain[0].length, kitchen.terrain.length];
    const cell = 2 * SIZE * Math.ceil(pixels / Math.max(columns, rows) / (2 * SIZE));
    this.canvas = el("canvas.kitchen", { role: "img", ariaLabel: `The kitchen ${spaced(kitchen.name)}` });
    this.canvas.style.setProperty("--shape", columns / rows);
    this.#pen = penFor(this.canvas, columns, rows, cell);
    this.#backdrop = { image: el("canvas"), columns, rows, cell };
    drawTerrain(penFor(this.#backdrop.image, columns, rows, cell), kitchen.terrain);
    this.#you = you;
    this.#scene = this.#before = kitchen.scene;
    this.#draw();
  }

  show(scene, glide = true) {
    [this.#before, this.#scene, this.#shownAt] = [glide ? this.#scene : scene, scene, performance.now()];
    this.#draw();
  }

  cheer(seat, text) {
    this.#cheers.push({ ...this.#scene.chefs[seat], text, at: performance.now() });
  }

  #draw() {
    const pen = this.#pen, now = performance.now(), { image, columns, rows } = this.#backdrop;
    const glided = Math.min(1, (now - this.#shownAt) / GLIDE_MS), eased = 1 - (1 - glided) ** 2;
    pen.drawImage(image, 0, 0, columns, rows);
    for (const { x, y, sprites } of this.#scene.things) sprites.forEach((name) => stamp(pen, name, x, y));
    this.#scene.timers.forEach((timer) => this.#drawTimer(timer));
    this.#scene.chefs.forEach((chef, seat) => {
      const from = this.#before.chefs[seat];
      this.#drawChef(seat, from.x + (chef.x - from.x) * eased, from.y + (chef.y - from.y) * eased, chef.sprites);
    });
    this.#cheers = this.#cheers.filter(({ at }) => now - at < CHEER_MS);
    for (const { x, y, text, at } of this.#cheers) {
      const age = (now - at) / CHEER_MS;
      pen.globalAlpha = 1 - age ** 3;
      this.#badge(text, x + 0.5, y + 0.3 - age * 0.7, 0.3, "#ffc247", "#2b1a00");
      pen.globalAlpha = 1;
    }
    cancelAnimationFrame(this.#request);
    if (glided < 1 || this.#cheers.length) this.#request = requestAnimationFrame(() => this.#draw());
  }

  #drawChef(seat, x, y, sprites) {
    const pen = this.#pen;
    pen.fillStyle = "#3a1d0038";
    pen.beginPath();
    pen.ellipse(x + 0.5, y + 0.91, 0.3, 0.08, 0, 0, 2 * Math.PI);
    pen.fill();
    sprites.forEach((name) => stamp(pen, name, x, y));
    if (seat === this.#you) this.#badge("YOU", x + 0.5, y + 0.02, 0.13, "#fff", SEAT_COLOURS[seat]);
  }

  #drawTimer({ x, y, left, total }) {
    if (!left) return this.#badge("READY", x + 0.5, y + 0.72, 0.17, "#35d68f", "#04281a");
    this.#pill("#1b1512", x + 0.12, y + 0.58, 0.76, 0.28);
    this.#pill("#d9661f", x + 0.15, y + 0.61, 0.22 + 0.48 * (1 - left / total), 0.22);
    this.#write(String(left), x + 0.5, y + 0.72, 0.19, "#fff");
  }

  #badge(text, x, y, size, paper, ink) {
    const width = size * (0.72 * text.length + 1), height = size * 1.6;
    this.#pill(paper, x - width / 2, y - height / 2, width, height);
    this.#write(text, x, y, size, ink);
  }

  #pill(colour, x, y, width, height) {
    this.#pen.fillStyle = colour;
    this.#pen.beginPath();
    this.#pen.roundRect(x, y, width, height, height / 2);
    this.#pen.fill();
  }

  #write(text, x, y, size, colour) {
    // In pixels, because browsers round a font that is a fraction of a unit tall.
    const pen = this.#pen, { cell } = this.#backdrop;
    pen.save();
    pen.resetTransform();
    Object.assign(pen, { font: `800 ${size * cell}px system-ui, sans-serif`, textAlign: "center", fillStyle: colour });
    pen.fillText(text, x * cell, (y + 0.36 * size) * cell);
    pen.restore();
  }
}
