// The app that this repository's cdk.json names: the shop example, in a stack of its own.
import { App, Stack } from 'aws-cdk-lib';
import { Steplake } from './steplake.ts';

const stack = new Stack(new App(), 'SteplakeShop');
new Steplake(stack, 'Shop', { entry: 'examples/shop/pipeline.ts', schedule: 'rate(1 hour)' });
