import { ConfigNode } from '../../src/domain/config/config-node.js';
import { parseConfig } from '../../src/domain/config/config.js';

/** Parses the content of a gatebook.yaml, as the service does at startup. */
export const parseConfigText = (text) => parseConfig(ConfigNode.parse('gatebook.yaml', text, {}));
