// Large CSV input streams, and small files are packed. Neither may change what is loaded.
import { expect, test } from 'vitest';
import { utf8Of } from '../../../lambdas/sources/files/landed-file.ts';
import { files, Project, range } from '../../support/project.ts';

const columns = { id: 'bigint', amount: 'decimal(9,2)', day: 'date', note: 'string' };
const rules = { paid: 'amount >= 0', small: { sql: 'amount < 90', severity: 'warn' } };
const ODD = [
  '1,n/a,2026-01-01,a',
  '2,-1,2026-01-01,"é ""q"", x"',
  '3,1',
  '',
  ' , , , ',
  'id,amount,day,note',
  '4,"$1,200.50",3 Jan 2026,',
  '5,1,2026-01-01,a,b',
  '6,1.005,soon,',
  '7,"",,',
];
const plain = (rows: number) =>
  range(rows, 100).map((id) => `${id},${id % 100}.5,2026-01-02,row ${id}`);
const csv = (lines: string[]) => ['Title', 'id,amount,day,note', ...lines].join('\r\n');

/** A rule that looks at the whole batch keeps it from streaming. */
const both = (options = {}) => {
  const entity = (more) =>
    files(columns, { rules: { ...rules, ...more }, threshold: 0, timeColumn: 'day', ...options });
  return new Project({
    bronze: { streamed: entity({}), held: entity({ whole: 'count(*) over () > 0' }) },
  });
};

async function resultOf(project: Project, run, name: string) {
  const { rowsRead, rowsWritten, rowsQuarantined, warnings } = run.of(`bronze:${name}`);
  return {
    ...{ rowsRead, rowsWritten, rowsQuarantined, warnings },
    rows: await project.values(
      `select count(*), bit_xor(hash(t))::varchar from bronze.${name} as t`,
    ),
    held: await project.values(
      `select * replace (list_filter(_reasons, lambda r: r <> 'whole') as _reasons) from quarantine.bronze_${name}`,
    ),
  };
}

test('streaming gives the rows, quarantine, counts and warnings of a table', async () => {
  const odd = ODD.filter((line) => !line.includes('$'));
  const project = both().land({
    'a.csv': csv([...odd, ...plain(40_000), ...odd]),
    'b.jsonl': '{"id":9,"amount":95}\nnot json',
  });
  const run = await project.load();
  const streamed = await resultOf(project, run, 'streamed');
  expect(streamed).toEqual(await resultOf(project, run, 'held'));
  expect(streamed).toMatchObject({
    rowsWritten: 40_001,
    rowsQuarantined: 15,
    warnings: ['4,001 rows broke the warning rule small.'],
  });
});

test('a file that proves unreadable in mid-stream leaves none of its rows', async () => {
  const project = both({ onBadFile: 'quarantine' }).land({
    'bad.csv': csv([...plain(40_000), '1,1,,"open', '2,1,,"closed" late']),
    'good.csv': csv(plain(20_000)),
  });
  await project.load({ select: ['streamed'] });
  expect(
    await project.values('select _source_file, count(*) from bronze.streamed group by 1'),
  ).toEqual([['good.csv', 20_000]]);
});

test('a streamed step that misses its threshold names the file, and publishes nothing', async () => {
  const project = both({ threshold: 99 }).land({
    'a.csv': csv([...plain(40_000), ...Array(500).fill(ODD[0])]),
  });
  expect((await project.run({ select: ['streamed'] })).of('bronze:streamed').error.message).toMatch(
    /not a number: 500 rows.*a.csv: 500 of 40,500 rows/s,
  );
  expect((await project.table('bronze:streamed')).content).toBeUndefined();
});

test('packed files keep their own names, lines and doubts about decimals', async () => {
  const project = both().land({
    'a "1",x.csv': csv(ODD),
    'b.csv': `${csv(['8,1.234,,', '9'])}\n\n`,
    'c.csv': 'id,amount,day,note\n10,"1,5",,\n11,1.230,,\n12',
    'd.csv': 'id,amount,day,note\n13,1.230,,',
  });
  await project.load({ select: ['held'] });
  expect(
    await project.values(
      'select _source_file, _line, _raw from quarantine.bronze_held where _raw is not null',
    ),
  ).toEqual([
    ['a "1",x.csv', 5, '3,1'],
    ['a "1",x.csv', 10, '5,1,2026-01-01,a,b'],
    ['b.csv', 4, '9'],
    ['c.csv', 4, '12'],
  ]);
  expect(await project.values('select id, amount, _source_file from bronze.held')).toEqual([
    [4, 1200.5, 'a "1",x.csv'],
    [10, 1.5, 'c.csv'],
    [13, 1.23, 'd.csv'],
  ]);
});

test('text is the same wherever its bytes are cut, and a cut-off character is refused', async () => {
  const bytes = Buffer.from('\ufeffé\r\n€😀\r\n\ufeff');
  const read = async (...chunks: Buffer[]) => {
    let text = '';
    for await (const chunk of utf8Of({ key: 'a', open: () => chunks }, 'utf-8')) text += chunk;
    return text;
  };
  for (const cut of range(bytes.length))
    expect(await read(bytes.subarray(0, cut), bytes.subarray(cut))).toBe('é\n€😀\n\ufeff');
  expect(await read(...[...bytes].map((byte) => Buffer.of(byte)))).toBe('é\n€😀\n\ufeff');
  await expect(read(bytes.subarray(0, -1))).rejects.toThrow('not utf-8 text');
  await expect(read(Buffer.from('a\xe9', 'latin1'), Buffer.from('bcde'))).rejects.toThrow(
    'not utf-8 text',
  );
});

test('datedFolders looks back from the latest folder, and a refresh sees them all', async () => {
  const project = new Project({
    bronze: {
      a: files(
        { id: 'bigint' },
        {
          files: 'in/**/*.csv',
          datedFolders: { format: 'YYYY/MM/DD', lookbackDays: 2 },
          step: { maxFiles: 1 },
        },
      ),
    },
  });
  const land = (...days: string[]) =>
    project.land(
      Object.fromEntries(days.map((day) => [`in/${day}/x.csv`, `id\n${day.replaceAll('/', '')}`])),
    );
  const ids = () => project.column('select id from bronze.a');
  await land('2025/01/01', '2025/03/01', '2999/01/01').load();
  await land('2025/02/26', '2025/02/27', '2025/09/09').load();
  expect(await ids()).toEqual([20250101, 20250227, 20250301, 20250909, 29990101]);

  await project.load({ mode: 'full-refresh' });
  expect(await ids()).toContain(20250226);
  project.remove('landing/in/2025/01');
  expect((await project.run({ mode: 'full-refresh' })).of('bronze:a').error.message).toContain(
    'in/2025/01/01/x.csv',
  );
  expect(
    (await project.land({ 'in/latest/x.csv': 'id\n1' }).run()).of('bronze:a').error.message,
  ).toContain('does not begin with in/YYYY/MM/DD');
});
