import type { EntityPlan, TaskPlan } from '../../pipeline/plan.ts';
import type { Source, SourceContext } from '../sources/source.ts';
import type { StepExecutor } from './executor.ts';
import type { TaskKind } from './task-kind.ts';

/** The parts that a step calls and does not know. The worker supplies them. */
export interface StepParts {
  sourceOf(context: SourceContext): Promise<Source>;
  executorOf(entity: EntityPlan): StepExecutor;
  kindOf(task: TaskPlan): TaskKind;
}
