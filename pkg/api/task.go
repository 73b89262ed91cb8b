package api

import "github.com/writ/writ/proto/writv1"

// TaskStart is the one call with which an application puts an agent to work.
var TaskStart = Declare[writv1.TaskStartRequest, writv1.StartedTask](Spec{
	Name: "task.start", Roles: roles(app), Packs: true,
	Summary: "Start a task of the policy: open a thread and issue the task's ticket, or do neither",
	Example: `{"task":"order_status","params":{"order_id":"9821"},"user":{"id":"u12"},"request":"Where is my order?"}`,
})

var taskOps = []*Spec{TaskStart.Spec}
