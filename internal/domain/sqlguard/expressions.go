package sqlguard

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// Nothing on these lists reads a table, a file or a setting, changes anything, waits, or runs a query given as text.
var (
	safeFunctions = words(`
		count sum avg min max bool_and bool_or every bit_and bit_or any_value array_agg string_agg
		stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp regr_slope regr_intercept regr_r2
		mode percentile_cont percentile_disc
		row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value

		lower upper initcap length char_length character_length octet_length bit_length concat concat_ws format
		left right lpad rpad btrim ltrim rtrim substr substring overlay position strpos replace translate reverse repeat
		split_part starts_with ascii chr md5 sha256 encode decode to_hex normalize like_escape similar_to_escape
		regexp_replace regexp_match regexp_matches regexp_like regexp_count regexp_substr regexp_split_to_array
		regexp_split_to_table string_to_array string_to_table to_char to_number
		regexp_instr quote_ident quote_literal quote_nullable to_ascii

		abs ceil ceiling floor round trunc sign mod div power pow sqrt cbrt exp ln log log10 pi degrees radians
		sin cos tan asin acos atan atan2 cot scale trim_scale gcd lcm width_bucket random gen_random_uuid num_nulls num_nonnulls

		now age date date_part date_trunc date_bin extract timezone overlaps isfinite to_date to_timestamp
		make_date make_time make_timestamp make_timestamptz make_interval justify_days justify_hours justify_interval
		clock_timestamp statement_timestamp transaction_timestamp

		array_length array_lower array_upper array_position array_positions array_append array_prepend array_cat
		array_remove array_replace array_to_string cardinality unnest generate_series

		to_json to_jsonb row_to_json array_to_json json_agg jsonb_agg json_object_agg jsonb_object_agg
		json_build_object jsonb_build_object json_build_array jsonb_build_array json_typeof jsonb_typeof
		json_array_length jsonb_array_length json_array_elements jsonb_array_elements
		json_array_elements_text jsonb_array_elements_text json_each jsonb_each json_each_text jsonb_each_text
		json_object_keys jsonb_object_keys json_extract_path jsonb_extract_path json_extract_path_text
		jsonb_extract_path_text jsonb_set jsonb_insert jsonb_strip_nulls jsonb_pretty json_strip_nulls json_object jsonb_object
		json_to_record jsonb_to_record json_to_recordset jsonb_to_recordset jsonb_set_lax jsonb_exists jsonb_exists_any jsonb_exists_all
		jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_path_exists jsonb_path_match
		jsonb_path_query_tz jsonb_path_query_array_tz jsonb_path_query_first_tz jsonb_path_exists_tz jsonb_path_match_tz

		int4range int8range numrange daterange tsrange tstzrange isempty lower_inc upper_inc lower_inf upper_inf range_merge
		int4multirange int8multirange nummultirange datemultirange tsmultirange tstzmultirange multirange range_agg range_intersect_agg

		to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery json_to_tsvector jsonb_to_tsvector
		ts_rank ts_rank_cd ts_headline ts_delete ts_filter setweight strip numnode tsvector_to_array array_to_tsvector tsquery_phrase

		host hostmask masklen netmask network broadcast family abbrev set_masklen inet_same_family inet_merge point

		array_dims array_ndims array_fill trim_array generate_subscripts bit_xor bit_count get_bit get_byte sha224 sha384 sha512
		convert_from convert_to is_normalized unistr regr_count regr_avgx regr_avgy regr_sxx regr_sxy regr_syy
		sind cosd tand cotd asind acosd atand atan2d sinh cosh tanh asinh acosh atanh factorial min_scale date_add date_subtract`)

	comparisons   = words(`= <> < <= > >=`)
	safeOperators = words(`= <> < <= > >= + - * / % ^ |/ ||/ @ & | # ~ << >> || ~~ ~~* !~~ !~~* ~* !~ !~* ^@
		-> ->> #> #>> #- @> <@ ? ?| ?& &&
		@@ @? !! <-> -|- &< &> <<= >>= ~= ~<~ ~<=~ ~>=~ ~>~ @-@ ## &<| |&> <<| |>> <^ >^ ?# ?- ?-| ?||`)

	// The reg* types are left out because reading one looks up the catalogs.
	safeTypes = words(`bool int2 int4 int8 float4 float8 numeric money text varchar bpchar bit varbit bytea uuid json jsonb
		date time timetz timestamp timestamptz interval inet cidr macaddr smallserial serial bigserial
		int4range int8range numrange daterange tsrange tstzrange tsvector tsquery jsonpath point macaddr8
		int4multirange int8multirange nummultirange datemultirange tsmultirange tstzmultirange`)

	// namedByAlias holds the functions whose one column, in a FROM list, takes the name of the alias.
	namedByAlias = words(`unnest generate_series regexp_split_to_table string_to_table json_object_keys jsonb_object_keys
		generate_subscripts jsonb_path_query jsonb_path_query_tz`)
	// resultColumns holds the names that safe functions give their columns. PostgreSQL has no functions of these names.
	resultColumns = words(`key value ordinality`)
)

func words(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func (in *inspection) checkExpression(m proto.Message) {
	switch m := m.(type) {
	case *pgtree.FuncCall:
		in.requireListed("function", m.Funcname, safeFunctions, in.guard.Functions)
	case *pgtree.TypeName:
		in.requireListed("type", m.Names, safeTypes, in.guard.Types)
	case *pgtree.A_Expr:
		if !isBetween(m) {
			in.requireListed("operator", m.Name, safeOperators, in.guard.Operators)
		}
	case *pgtree.SubLink:
		in.requireListed("operator", m.OperName, safeOperators, in.guard.Operators)
	case *pgtree.SortBy:
		in.requireListed("operator", m.UseOp, safeOperators, in.guard.Operators)
	case *pgtree.A_Indirection:
		if slices.ContainsFunc(m.Indirection, func(step *node) bool { return step.GetAIndices() == nil }) {
			in.refuse("(value).name is not accepted, because it can call a function of that name")
		}
	case *pgtree.ColumnRef:
		if len(m.Fields) > 1 {
			in.qualified = append(in.qualified, texts(m.Fields[len(m.Fields)-2:]))
		}
	case *pgtree.RangeFunction:
		parts := texts(called(m).GetFuncname())
		if len(parts) == 0 {
			in.refuse("%w", errUnknownSyntax)
			return
		}
		alias := parts[len(parts)-1]
		if m.Alias != nil {
			alias = m.Alias.Aliasname
		}
		in.functions[alias] = append(in.functions[alias], m)
	}
}

func isBetween(e *pgtree.A_Expr) bool {
	return pgtree.A_Expr_Kind_AEXPR_BETWEEN <= e.Kind && e.Kind <= pgtree.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
}

func called(from *pgtree.RangeFunction) *pgtree.FuncCall {
	return from.Functions[0].GetList().GetItems()[0].GetFuncCall()
}

func (in *inspection) requireListed(what string, nodes []*node, safe map[string]bool, more []string) {
	if name := builtinName(nodes); len(nodes) > 0 && !safe[name] && !slices.Contains(more, name) {
		in.refuse("the %s %.100q is not on the safe list", what, name)
	}
}

// checkAttributeCalls refuses f.name where f is a function in a FROM list and name may not be one of its columns.
// PostgreSQL would read that as name(f), so FROM lower('/etc/passwd') f with f.pg_read_file would read the file.
func (in *inspection) checkAttributeCalls() {
	checked := map[[2]string]bool{}
	for _, ref := range in.qualified {
		alias, column := ref[0], ref[1]
		if column == "" || resultColumns[column] || safeFunctions[column] || checked[[2]string(ref)] {
			continue
		}
		checked[[2]string(ref)] = true
		for _, from := range in.functions[alias] {
			columns := from.Alias.GetColnames()
			if len(columns) == 0 && column == alias && namedByAlias[builtinName(called(from).Funcname)] {
				continue
			}
			named := func(n *node) bool {
				return n.GetString_().GetSval() == column || n.GetColumnDef().GetColname() == column
			}
			if !slices.ContainsFunc(columns, named) && !slices.ContainsFunc(from.Coldeflist, named) {
				in.refuse("%.70q may call a function: name the columns of %.70q in its alias", alias+"."+column, alias)
				return
			}
		}
	}
}
