// The shop of docs/tutorial.md. A test compares that page's outputs with what these rows give.

const CUSTOMERS = 'id,country\n1,France\n2,Germany\n3,France\n4,Spain\n5,Germany\n';
const ORDERS_A_DAY = 40;

function orders(day: number, amountHeader: string = 'amount'): string {
  const lines = Array.from({ length: ORDERS_A_DAY }, (_, index) => {
    const id = (day - 1) * ORDERS_A_DAY + index + 1;
    const status = id % 9 === 0 ? 'refunded' : 'paid';
    const amount = `${5 + ((id * 37) % 90)}.${id % 2 === 0 ? '50' : '95'}`;
    const time = new Date(Date.UTC(2026, 0, day, 9, index * 15)).toISOString();
    return `${id},${(id % 5) + 1},${status},${amount},${time.replace('.000', '')}\n`;
  });
  return `id,customer_id,status,${amountHeader},ordered_at\n${lines.join('')}`;
}

/** By path in the project. The reader copies those in `later/` into `landing/`, one at a time. */
export function tutorialFiles(): Record<string, string> {
  return {
    'landing/customers/customers.csv': CUSTOMERS,
    'landing/orders/orders-2026-01-01.csv': orders(1),
    'later/orders-2026-01-02.csv': orders(2),
    'later/orders-2026-01-03.csv': orders(3, 'total'),
    'later/corrected/orders-2026-01-03.csv': orders(3),
  };
}
