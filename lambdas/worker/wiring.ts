export { checkPlan } from '../step/check-plan.ts';
export { runStep } from '../step/run-step.ts';
