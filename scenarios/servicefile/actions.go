package servicefile

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

var (
	jsonPointer = regexp.MustCompile(`^(/([^~]|~[01])*)?$`)
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	topicName   = regexp.MustCompile(`^[\w.%|-]{1,249}$`)

	httpMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
)

func (v *serviceValidator) checkMigration(path string, a *Action) {
	v.Require(a.HTTP == nil && a.Produce == nil && (len(a.Exec) > 0) != (a.SQL != ""), path,
		"a migration needs exactly one of sql and exec, since no process runs yet; for a request, use setup")
	v.checkActionEnv(path, a, v.buildScope(false))
	switch {
	case v.Err != nil:
	case len(a.Exec) > 0:
		v.checkCommand(path+".exec", a.Exec, v.buildScope(false), v.Dir)
	default:
		scripts, err := findScripts(v.Dir, a.SQL)
		v.AddError(path+".sql", err)
		a.Scripts = scripts
		a.SQL = v.resolvePath(a.SQL)
	}
}

func (v *serviceValidator) checkAction(path string, a *Action, scope []string) {
	v.Require(yamlfile.CountTrue(a.HTTP != nil, a.Produce != nil, len(a.Exec) > 0, a.SQL != "") == 1, path,
		"exactly one action is needed here: http, produce, exec or sql")
	v.checkActionEnv(path, a, scope)
	switch {
	case v.Err != nil:
	case a.HTTP != nil:
		v.checkRequest(path+".http", a.HTTP, scope)
	case a.Produce != nil:
		v.checkRequiredTopic(path+".produce", a.Produce.Topic)
		v.checkTemplate(path+".produce.key", a.Produce.Key, scope)
		v.checkContent(path+".produce", a.Produce.Headers, a.Produce.Body, scope)
	case len(a.Exec) > 0:
		v.checkCommand(path+".exec", a.Exec, scope, v.Dir)
	default:
		a.SQL, a.Statement = v.loadTemplateFile(path+".sql", a.SQL, scope)
		v.checkStatement(path+".sql", a.Statement)
	}
}

func lookUpEmptyValue(string) (any, bool) { return "", true }

func (v *serviceValidator) checkStatement(path string, t Template) {
	_, _, err := t.SQL(v.Dialect, lookUpEmptyValue)
	v.AddError(path, err)
}

func (v *serviceValidator) checkRequest(path string, request *Request, scope []string) {
	v.Require(request.To != "", path, "http needs to: the process that receives the request")
	request.To = strings.ToLower(request.To)
	v.findProcess(path+".to", request.To)
	v.addressReferences = append(v.addressReferences, addressReference{path + ".to", request.To})
	method, err := enum.Find("method", cmp.Or(request.Method, http.MethodPost), httpMethods)
	v.AddError(path+".method", err)
	request.Method = httpMethods[method]
	v.checkURLPath(path+".path", request.Path, scope)
	v.checkContent(path, request.Headers, request.Body, scope)
	for _, name := range slices.Sorted(maps.Keys(request.Headers)) {
		v.Require(headerName.MatchString(name), yamlfile.KeyPath(path+".headers", name), "%q is not a valid HTTP header name", name)
		_, err := request.Headers[name].Header(lookUpEmptyValue)
		v.AddError(yamlfile.KeyPath(path+".headers", name), err)
	}
}

func (v *serviceValidator) checkURLPath(path string, t Template, scope []string) {
	v.Require(strings.HasPrefix(string(t), "/"), path, "a path that starts with / is needed, such as /orders; commitgap supplies the address")
	v.checkTemplate(path, t, scope)
}

func (v *serviceValidator) checkContent(path string, headers map[string]Template, body Body, scope []string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		v.checkTemplate(yamlfile.KeyPath(path+".headers", name), headers[name], scope)
	}
	visitTemplates(body.root, func(t Template, line int) {
		if err := v.checkPlaceholders(path+".body", t, scope); err != nil && v.Err == nil {
			v.Err = v.Service.Source.ErrorAt(line, "%w", err)
		}
	})
}

func (v *serviceValidator) checkRequiredTopic(path, topic string) {
	v.Require(topic != "", path, "topic is required")
	v.checkTopicName(path+".topic", topic)
}

func (v *serviceValidator) checkJSONPointer(path, pointer string) {
	v.Require(jsonPointer.MatchString(pointer), path,
		"%.80q is not a JSON pointer: write /order/id, with ~1 for a / and ~0 for a ~ inside a name", pointer)
}

func (v *serviceValidator) checkSetupStep(path string, step *SetupStep) {
	step.Each = strings.ToLower(step.Each)
	v.Require(step.Each == "" || step.Each == "key", path+".each", "each must be key, not %.80q", step.Each)
	scope, savedNames := v.buildScope(true, v.saved...), &v.saved
	if step.Each != "" {
		scope, savedNames = slices.Concat(scope, v.savedForKey, []string{"key"}), &v.savedForKey
	}
	v.checkAction(path, &step.Action, scope)
	v.Require(len(step.Save) == 0 || step.HTTP != nil || len(step.Exec) > 0, path+".save", "save reads a response or standard output, so it requires http or exec")
	for _, rawName := range slices.Sorted(maps.Keys(step.Save)) {
		childPath, name := yamlfile.KeyPath(path+".save", rawName), strings.ToLower(rawName)
		v.checkName(childPath, name)
		v.checkJSONPointer(childPath, step.Save[rawName])
		isDefined := placeholderScopes[name] != "" || slices.Contains(v.saved, name) || slices.Contains(v.savedForKey, name)
		v.Require(!isDefined, childPath, "${%s} is already defined; save this under another name", name)
		*savedNames = append(*savedNames, name)
	}
	step.Save = yamlfile.LowercaseKeys(step.Save)
}

func (v *serviceValidator) checkOperation(path string, op *Operation) {
	v.checkName(path, op.Name)
	scope := slices.Concat(v.buildScope(true, "id", "n", "key"), v.saved, v.savedForKey)
	clear(v.used)
	v.checkAction(path, &op.Action, scope)
	sendsID, sendsN := v.used["id"], v.used["n"]
	v.Require(sendsID || sendsN, path, "the operation must send ${id} or ${n}, by which its row is then found")
	v.checkStatuses(path, op)

	clear(v.used)
	v.Require(op.Committed != "", path+".committed", "committed is required: a query for the operation's row, as in SELECT id FROM orders WHERE id = ${id}")
	v.checkTemplate(path+".committed", op.Committed, scope)
	v.checkStatement(path+".committed", op.Committed)
	v.Require(v.used["id"] && sendsID || v.used["n"] && sendsN, path+".committed",
		"committed must find the row by the ${id} or ${n} that the operation sends, or it would find those of other operations")

	v.CheckRange(path+".messages", "the number of messages", len(op.Messages), 0, limits.Messages)
	for i, m := range op.Messages {
		childPath := yamlfile.ItemPath(path+".messages", i)
		v.checkMessage(childPath, m, append(scope, rowPrefix))
		v.Require(m.Match != nil || sendsID, childPath, "the message needs match, since the default looks for ${id}, which the operation does not send")
	}
}

func (v *serviceValidator) checkStatuses(path string, op *Operation) {
	if op.HTTP == nil {
		v.Require(len(op.Success) == 0, path+".success", "success lists HTTP statuses, so it requires http")
		v.Require(len(op.Failure) == 0, path+".failure", "failure lists HTTP statuses, so it requires http")
		return
	}
	if !v.Service.Source.Has(path + ".success") {
		op.Success = []int{http.StatusOK, http.StatusCreated, http.StatusNoContent}
	}
	declared := map[int]bool{}
	checkList := func(key string, statuses []int) {
		for i, status := range statuses {
			childPath := yamlfile.ItemPath(yamlfile.KeyPath(path, key), i)
			v.Require(200 <= status && status < 500, childPath, "%s takes statuses from 200 to 499, not %d; a 5xx status has an indeterminate outcome", key, status)
			v.Require(!declared[status], childPath, "the status %d is listed twice, counting success and failure together", status)
			declared[status] = true
		}
	}
	checkList("success", op.Success)
	checkList("failure", op.Failure)
}

func (v *serviceValidator) checkMessage(path string, m Message, scope []string) {
	v.checkRequiredTopic(path, m.Topic)
	if len(m.Decode) > 0 {
		v.checkCommand(path+".decode", m.Decode, v.buildScope(true), v.Dir)
	}
	if m.Only != nil {
		v.checkMatch(path+".only", m.Only, v.buildScope(false, v.saved...))
	}
	if m.Match != nil {
		clear(v.used)
		v.checkMatch(path+".match", m.Match, scope)
		v.Require(v.used["id"] || v.used["n"] || v.used[rowPrefix], path+".match",
			"match must use ${id}, ${n} or ${row.COLUMN}, or it would match the records of other operations; to filter records by type, use only")
	}
}

func (v *serviceValidator) checkMatch(path string, m *Match, scope []string) {
	v.Require(yamlfile.CountTrue(m.JSON != "", m.Header != "", m.Key != "", m.Contains != "") == 1, path,
		"exactly one of json, header, key and contains is needed here")
	v.Require((m.Is != "") == (m.JSON != "" || m.Header != ""), path,
		`json and header need is, as in {header: type, is: Created}; key and contains take the value itself, as in {key: "${id}"}`)
	v.checkJSONPointer(path+".json", m.JSON)
	v.checkTemplate(path+".is", m.Is, scope)
	v.checkTemplate(path+".key", m.Key, scope)
	v.checkTemplate(path+".contains", m.Contains, scope)
}
