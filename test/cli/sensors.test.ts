import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { expect, it } from 'vitest';
import { delivered, minute } from '../../examples/sensors/station.mjs';
import { packageFile } from '../../pipeline/package-file.ts';
import { until } from '../support/faults.ts';
import { Project } from '../support/project.ts';

it('plays examples/sensors through an outage, a backfill and validation', async () => {
  const project = new Project('');
  for (const file of ['pipeline.ts', 'station.mjs'])
    project.write(file, readFileSync(packageFile(`examples/sensors/${file}`)));
  const health = async () => (await project.cli('health', '--json')).json();
  const arrive = (from, to) => {
    const lines = delivered(minute(from), minute(to)).map((row) => Object.values(row).join());
    project.land({
      [`readings/${to}.csv`]: ['source_id,timestamp_utc,value', ...lines].join('\n'),
    });
    return project.load({ asOf: minute(to).toISOString() });
  };

  await arrive(0, 60);
  const during = await health();
  const silent = { online: false, stale: false, band: 'low' };
  expect(during.sources).toMatchObject({
    inlet: silent,
    outlet: silent,
    staff: { online: true, band: 'high' },
  });
  expect(during.types['water-level']).toMatchObject({
    band: 'medium',
    sources: ['staff'],
    windowStart: minute(59).toISOString(),
  });

  await arrive(60, 100);
  expect(
    await project.column('select count(*) from bronze.readings where _backfill is not null'),
  ).toEqual([6600]);
  expect(
    await project.column(`select sum(readings)::int from gold.hourly where source_id = 'inlet'`),
  ).toEqual([6000]);
  expect(
    await project.values(`select current, detail from ops.provenance where subject = 'pond_high'`),
  ).toEqual([['informational', expect.stringContaining(minute(30 + 22).toISOString())]]);
  expect((await project.cli('health')).stdout).toMatch(
    /yellow +source coverage.*steplake sources validate inlet/s,
  );

  const [{ id }] = (await project.cli('backfill', '--all', '--json')).json();
  expect((await project.cli('backfill', 'show', id)).stdout).toContain('20 of 3,300 fetched rows');
  expect(await project.cli('backfill', 'approve', id)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is completed'),
  });
  expect(await project.cli('sources', 'validate', 'inlt')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean inlet?'),
  });

  await project.cli('sources', 'validate', 'inlet', 'outlet');
  expect((await health()).indicators).toEqual({
    sourceCoverage: 'green',
    fusionCompleteness: 'green',
    alertConfidence: 'green',
    backfillQueue: 'green',
  });
});

it('serves the page read-only, under its own name alone', async () => {
  const project = new Project(
    `bronze: { a: { files: '*', columns: { id: 'bigint' }, rules: 'unchecked' } }`,
  );
  const { child, ended } = project.start('ui', '--port', '0');
  let said = '';
  child.stdout.on('data', (chunk) => (said += chunk));
  await until(() => said);
  const [url] = /http:\/\/127\.0\.0\.1:\d+\//.exec(said);
  const status = (path, options = {}) =>
    new Promise((resolve) =>
      request(url + path, options, (response) => resolve(response.resume().statusCode)).end(),
    );

  expect(await (await fetch(`${url}data?path=state`)).text()).toContain('has not run yet');
  expect([
    await status('?run=nope'),
    await status('pipeline.ts'),
    await status('', { method: 'POST' }),
    await status('', { headers: { host: 'example.com' } }),
  ]).toEqual([404, 404, 405, 403]);
  child.kill('SIGINT');
  expect((await ended).code).toBe(0);
});
