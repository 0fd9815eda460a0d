<?xml version="1.0"?>
<ruleset name="pipespy">
  <description>Workloads depend on their line layout, so only errors and plain hygiene are checked.</description>
  <file>tests</file>
  <file>contrib</file>
  <exclude-pattern>*.blade.php</exclude-pattern>
  <arg name="extensions" value="php"/>
  <rule ref="Generic.PHP.Syntax"/>
  <rule ref="Generic.PHP.DeprecatedFunctions"/>
  <rule ref="Generic.PHP.DisallowShortOpenTag"/>
  <rule ref="Generic.PHP.LowerCaseConstant"/>
  <rule ref="Generic.PHP.LowerCaseKeyword"/>
  <rule ref="Generic.PHP.NoSilencedErrors"/>
  <rule ref="Generic.CodeAnalysis.JumbledIncrementer"/>
  <rule ref="Generic.CodeAnalysis.UnconditionalIfStatement"/>
  <rule ref="Generic.WhiteSpace.DisallowTabIndent"/>
  <rule ref="Squiz.PHP.NonExecutableCode"/>
  <rule ref="Squiz.WhiteSpace.SuperfluousWhitespace"/>
  <rule ref="PSR2.Files.ClosingTag"/>
  <rule ref="PSR2.Files.EndFileNewline"/>
  <rule ref="PSR12">
    <include-pattern>*/contrib/*</include-pattern>
    <!-- That needs PHP 7.1. -->
    <exclude name="PSR12.Properties.ConstantVisibility"/>
  </rule>
</ruleset>
