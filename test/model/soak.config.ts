import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

const { env } = base.test.projects[0].test;

export default defineConfig({ test: { env, silent: true, include: ['test/model/soak-share.ts'] } });
