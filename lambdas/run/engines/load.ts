import { cpus, totalmem } from 'node:os';

/** Measures the machine. CPU is over the time since the last reading. */
export class LoadMeter {
  private last = ticks();
  private cpuPercent = 0;

  read(): { cpuPercent: number; memoryPercent: number } {
    const now = ticks();
    const [busy, all] = [now.busy - this.last.busy, now.all - this.last.all];
    // A shorter span would mostly measure this process starting.
    if (all >= 200 * cpus().length)
      [this.cpuPercent, this.last] = [Math.round((100 * busy) / all), now];
    // A container's memory limit may be lower than the machine's memory.
    const total = Math.min(totalmem(), process.constrainedMemory() || Infinity);
    return {
      cpuPercent: this.cpuPercent,
      memoryPercent: Math.max(0, Math.round(100 * (1 - process.availableMemory() / total))),
    };
  }
}

function ticks(): { busy: number; all: number } {
  const times = cpus().map((cpu) => cpu.times);
  const busy = times.reduce((sum, { user, nice, sys, irq }) => sum + user + nice + sys + irq, 0);
  return { busy, all: times.reduce((sum, { idle }) => sum + idle, busy) };
}
