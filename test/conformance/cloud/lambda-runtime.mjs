// One Lambda execution environment: it loads an asset from its own folder, and takes one call at a time.
import { join } from 'node:path';

const [file, name] = process.argv[2].split('.');
const handler = (await import(join(process.cwd(), `${file}.mjs`)))[name];

process.on('disconnect', () => process.exit());
process.on('message', async ({ event, timeoutMs }) => {
  const endsAt = Date.now() + timeoutMs;
  try {
    process.send({
      result:
        (await handler(event, { getRemainingTimeInMillis: () => endsAt - Date.now() })) ?? null,
    });
  } catch (error) {
    process.send({
      error: { errorType: error.name, errorMessage: error.message, trace: error.stack.split('\n') },
    });
  }
});
