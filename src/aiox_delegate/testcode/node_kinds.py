"""What the grammars call each construct. One set serves all languages, since their names do not clash."""


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


COMMENTS = _kinds("comment line_comment block_comment multiline_comment html_comment")
STRINGS = _kinds(
    "string template_string interpreted_string_literal raw_string_literal string_literal multiline_string_literal "
    "verbatim_string_literal interpolated_string_expression bare_string heredoc_body simple_symbol "
    "rune_literal char_literal character_literal"
)
INTERPOLATIONS = _kinds("interpolation template_substitution")
NUMBERS = _kinds(
    "integer float number int_literal float_literal integer_literal real_literal number_literal "
    "decimal_integer_literal hex_integer_literal decimal_floating_point_literal"
)
NAMES = _kinds(
    "identifier property_identifier field_identifier type_identifier constant shorthand_property_identifier "
    "package_identifier instance_variable global_variable"
)
COLLECTIONS = _kinds(
    "list tuple set dictionary array object hash string_array symbol_array array_expression tuple_expression "
    "literal_value array_initializer element_value_array_initializer initializer_expression collection_expression "
    "collection_literal"
)
PAIRS = _kinds("pair keyed_element")
PARENTHESES = _kinds("parenthesized_expression parenthesized_statements")

NAMED_FUNCTIONS = _kinds(
    "function_definition function_declaration generator_function_declaration method_definition method_declaration "
    "function_item method singleton_method constructor_declaration local_function_statement"
)
CLOSURES = _kinds(
    "lambda arrow_function function_expression generator_function func_literal closure_expression lambda_expression "
    "lambda_literal anonymous_function anonymous_method_expression do_block"
)
FUNCTIONS = NAMED_FUNCTIONS | CLOSURES
CLASSES = _kinds(
    "class_definition class_declaration abstract_class_declaration class module interface_declaration "
    "object_declaration record_declaration struct_declaration enum_declaration impl_item trait_item mod_item"
)
BLOCKS = _kinds(
    "block statement_block statement_list body_statement block_body then else else_clause function_body "
    "constructor_body arrow_expression_clause"
)
CALLS = _kinds(
    "call call_expression method_invocation invocation_expression macro_invocation new_expression "
    "object_creation_expression"
)
ARGUMENTS = _kinds("argument_list arguments value_arguments token_tree")
MEMBERS = _kinds(
    "attribute member_expression selector_expression field_expression field_access member_access_expression "
    "navigation_expression scoped_identifier scope_resolution"
)

# A branch has a condition, and code that runs only if the condition holds, or only if it does not.
BRANCHES = _kinds(
    "if_statement elif_clause if_expression if elsif unless if_modifier unless_modifier conditional "
    "conditional_expression ternary_expression"
)
CASES = _kinds(
    "case_clause switch_case expression_case match_arm when when_entry switch_section switch_expression_arm "
    "switch_block_statement_group switch_rule"
)
LOOPS = _kinds(
    "for_statement for_in_statement for_in_clause for_expression enhanced_for_statement foreach_statement for "
    "while_statement while_expression while"
)
HANDLERS = _kinds("except_clause catch_clause catch_block rescue rescue_modifier")
RETURNS = _kinds("return_statement return_expression return")
THROWS = _kinds("raise_statement throw_statement throw_expression")
BINDINGS = _kinds(
    "assignment assignment_expression assignment_statement variable_declarator short_var_declaration var_spec "
    "const_spec let_declaration const_item static_item property_declaration public_field_definition field_definition"
)
IMPORTS = _kinds(
    "import_statement import_from_statement future_import_statement import_declaration use_declaration "
    "using_directive import package_clause package_declaration package_header"
)
