import { expect, onTestFinished, test } from 'vitest';
import { LOOPBACK, servePage } from '../../cli/ui/server.ts';

test('the page is served as HTML, under a policy that lets it load nothing', async () => {
  const server = await servePage(0, {
    document: async () => '<p>page</p>',
    json: async () => '{}',
  });
  onTestFinished(() => server.close().closeAllConnections());
  const { headers } = await fetch(`http://${LOOPBACK}:${server.address().port}/`);
  expect(Object.fromEntries(headers)).toMatchObject({
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': expect.stringContaining("default-src 'none'"),
    'x-content-type-options': 'nosniff',
  });
});
