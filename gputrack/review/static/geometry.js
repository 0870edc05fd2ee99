// Points are {x, y}. The server writes them as [x, y], and boxes as [x, y, width, height].

export const pointOf = ([x, y]) => ({ x, y });

export const centreOf = ([x, y, width, height]) => ({ x: x + width / 2, y: y + height / 2 });

export const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

export function overlaps([x, y, width, height], [otherX, otherY, otherWidth, otherHeight]) {
  return x < otherX + otherWidth && otherX < x + width && y < otherY + otherHeight && otherY < y + height;
}
