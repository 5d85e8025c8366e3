import { render } from 'preact';
import { App } from './app.tsx';
import { settings } from './data.ts';
import { runHref } from './route.ts';
import './styles/base.css';
import './styles/parts.css';
import './styles/charts.css';

if (settings.run && !location.hash) location.replace(runHref(settings.run));
render(<App />, document.getElementById('app') as HTMLElement);
