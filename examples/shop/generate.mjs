// Writes the shop's landing files. They are the same every time, with a few bad rows on purpose.
import { mkdirSync, writeFileSync } from 'node:fs';

const landing = new URL('./landing/', import.meta.url);

function write(name, lines) {
  const file = new URL(name, landing);
  mkdirSync(new URL('.', file), { recursive: true });
  writeFileSync(file, `${lines.join('\n')}\n`);
}

const range = (length) => Array.from({ length }, (_, index) => index + 1);
const COUNTRIES = ['DE', 'FR', 'NL', 'PT', 'SE'];

write('customers.csv', [
  'id,email,country',
  ...range(40).map(
    (id) => `${id},${id === 13 ? 'unknown' : `c${id}@example.com`},${COUNTRIES[id % 5]}`,
  ),
]);

write(
  'products.jsonl',
  range(12).map((id) =>
    JSON.stringify({
      id,
      name: `Product ${id}`,
      category: { name: ['books', 'games', 'tools'][id % 3] },
    }),
  ),
);

for (const day of [1, 2, 3]) {
  const order = (id, status, hour) => {
    const amount = (5 + ((id * 37) % 9000) / 100).toFixed(2);
    return `${id},${(id % 40) + 1},${(id % 12) + 1},${status},${amount},2026-01-0${day} ${hour}:00:00`;
  };
  write(`orders/2026-01-0${day}.csv`, [
    'id,customer_id,product_id,status,amount,updated_at',
    ...range(200).map((n) => order(day * 1000 + n, 'paid', 10 + (n % 12))),
    // Yesterday's orders come again when they are refunded.
    ...range(day === 1 ? 0 : 10).map((n) => order((day - 1) * 1000 + n, 'refunded', 23)),
    `,1,1,paid,9.99,2026-01-0${day} 12:00:00`,
    `${day}999,1,1,paid,free,2026-01-0${day} 12:00:00`,
  ]);
}
