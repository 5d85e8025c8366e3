import { definePipeline, type RangeContext } from 'steplake';
import { measured } from './station.mjs';

// These gauges keep a log of their own, which can be asked for a stretch of time.
const fetchRange = ({ sourceId, from, to }: RangeContext) => measured(sourceId, from, to);

export default definePipeline({
  name: 'sensors',

  bronze: {
    readings: {
      files: 'readings/*.csv',
      columns: { source_id: 'string', timestamp_utc: 'timestamp', value: 'double' },
      rules: { plausible: 'value between -50 and 100' },
      freshness: { column: 'timestamp_utc', warnAfterMinutes: 10, errorAfterMinutes: 60 },
    },
  },

  gold: {
    hourly: {
      sql: `select source_id, date_trunc('hour', timestamp_utc) as hour, avg(value) as mean, max(value) as peak, count(*) as readings
            from bronze.readings group by all`,
      rules: { counted: 'readings > 0' },
    },
  },

  feeds: {
    from: 'bronze.readings',
    windowSeconds: 60,
    sources: {
      inlet: { type: 'water-level', everySeconds: 1, grade: 'B', band: 'medium', fetchRange },
      outlet: { type: 'water-level', everySeconds: 1, grade: 'B', band: 'medium', fetchRange },
      staff: {
        type: 'water-level',
        everySeconds: 60,
        grade: 'A',
        band: 'high',
        authoritative: true,
        owner: 'hydrology',
      },
      rain: { type: 'rainfall', everySeconds: 60, grade: 'A', band: 'high' },
      air: { type: 'temperature', everySeconds: 60, grade: 'C', band: 'medium' },
    },
    alerts: { pond_high: { type: 'water-level', when: 'value > 2.5', severity: 'critical' } },
  },
});
