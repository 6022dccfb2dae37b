// The viewer's scripts share one scope in the page, which tsc checks as a whole: so names that one
// file defines and another uses are left to it.
module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022, sourceType: "script" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
