import { render } from "preact";

render(<h1>spikefit</h1>, document.body);
