// ESLint's settings for `make lint`. TypeScript checks the names in the scripts that ship.
"use strict";

const js = require("@eslint/js");

module.exports = [
	js.configs.recommended,
	{
		languageOptions: { ecmaVersion: 2022, sourceType: "script" },
		rules: {
			"eqeqeq": "error",
			"max-len": ["error", { code: 100, tabWidth: 8 }],
			"no-eval": "error",
			"no-shadow": "error",
			"no-var": "error",
			"prefer-const": "error",
			"semi": "error",
			"strict": ["error", "global"],
		},
	},
	{
		files: ["tests/**", ".eslint.js"],
		languageOptions: {
			sourceType: "commonjs",
			globals: { console: "readonly", process: "readonly" },
		},
	},
	{ ignores: ["tests/**", ".eslint.js"], rules: { "no-undef": "off" } },
];
