export { Steplake, type SteplakeProps } from './steplake.ts';
