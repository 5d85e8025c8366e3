// export HELPDESK_TOKEN=any-text-you-like
// node server.mjs &
// npx steplake run
import { definePipeline } from 'steplake';
import { params } from './params.ts';
import { tickets } from './tickets.ts';

export default definePipeline({
  name: 'helpdesk',
  params,
  secrets: ['HELPDESK_TOKEN'],
  runTimeoutMinutes: 10,
  bronze: { tickets },
  gold: {
    daily: { sqlFile: 'daily.sql', rules: { counted: 'tickets > 0' } },
  },
});
